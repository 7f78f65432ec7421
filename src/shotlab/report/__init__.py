"""Tables, figures and Markdown, made from the stored scores and records alone."""
