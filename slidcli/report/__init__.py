"""Presentation of results: notes, conclusions, tables, plots and HTML pages."""
