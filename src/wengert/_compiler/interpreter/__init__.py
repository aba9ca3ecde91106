"""An interpreter of Python bytecode, which can stop at any operation and go on later."""
