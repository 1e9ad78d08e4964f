"""The warm interpreter: reads a script, loads its libraries, and forks its ranks."""
