"""Finding the line at which a gradient was lost or became NaN."""
