"""The book's machinery: parameters, executing chapters, and making the site."""
