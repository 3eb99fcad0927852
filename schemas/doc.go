// Package schemas defines what travels through Kafka and what is stored in an
// index: shapes, values, columns, rows on the wire, and control messages.
//
// It is the only code that the four roles share. It does no I/O and knows
// nothing of Kafka clients, Parquet or the store.
package schemas
