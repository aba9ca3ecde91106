"""Running a step in the interpreter, and finding out what each of its operations depends on."""
