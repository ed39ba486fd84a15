// Package file reads and writes JSON Lines and CSV files, exactly once: plain, gzip or zstd.
//
// [Source] reads the files of a pattern, or follows them as they grow. [Sink] writes into a
// folder, where whole files appear with each checkpoint or immediately. In a cluster,
// every worker must see the same files under the same paths.
package file
