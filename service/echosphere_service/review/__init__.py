"""Recent echoes and what rests on them: late labels, unknown targets and drift."""
