package decode

// messageFormats are what upstream producers send.
var messageFormats = map[string]newReader{}
