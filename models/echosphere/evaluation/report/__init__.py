"""The report: one HTML file with a trial's tables and charts."""
