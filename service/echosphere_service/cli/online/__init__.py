"""Commands that run a service or call one."""
