// Package schemas has the types that a program touches when it produces, maps or
// reads shapes: [Shape], [Value], [Record], [Box], [Format] and [Position].
//
// It does no I/O. What the roles say to each other, and what an index stores, is internal.
package schemas
