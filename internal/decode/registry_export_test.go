package decode

// ForgetSchemas empties the caches that Decoders share.
func ForgetSchemas() {
	sharedCodecs.Purge()
	sharedMisses.Purge()
}
