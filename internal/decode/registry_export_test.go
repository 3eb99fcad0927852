package decode

// ForgetSchemas empties the cache that Decoders share.
func ForgetSchemas() { sharedCodecs.Purge() }
