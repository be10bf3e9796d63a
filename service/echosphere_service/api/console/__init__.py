"""The console's page, and the view of the latest echoes that it draws."""
