// Package e2e holds the tests that run a job on real processes, between real
// servers, and break them all. They have the build tag integration; run them with
// scripts/test-integration.
package e2e
