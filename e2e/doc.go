// Package e2e tests the whole pipeline through the public API, on the broker that
// SHAPELOOM_TEST_KAFKA chooses. Nearly every test ends by comparing the index, row
// by row, with what an ordinary consumer reads from the source topic.
package e2e
