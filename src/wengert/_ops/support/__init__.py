"""What all ops share: publishing, dtype promotion, in-place forms and keywords."""
