package decode

// fileFormats are the lines and tables that come from files.
var fileFormats = map[string]newReader{}
