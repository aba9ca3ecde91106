"""From LLVM IR to something that Python calls."""
