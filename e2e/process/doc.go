// Package process tests the shapeloom binary as operators run it: as processes
// on Linux, beside Apache Kafka, with signals, ACLs and outages. It holds only
// tests, which skip unless SHAPELOOM_TEST_KAFKA is an address.
//
// SHAPELOOM_TEST_SLOW=1 adds those that take minutes. SHAPELOOM_TEST_FAULTS and
// SHAPELOOM_TEST_SEED set the length and the seed of the chaos run.
package process
