"""Range profiles: shapes, shift search and the template fit. Raw pointers stay in here."""
