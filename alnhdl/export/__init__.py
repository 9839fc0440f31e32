"""C source and the HTML report."""
