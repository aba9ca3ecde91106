"""Making one recording serve every length of its scans, from two recordings that differ in that."""
