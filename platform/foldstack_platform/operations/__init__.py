"""Running a server: its checks, metrics and logs, the administrators' jobs page, backups and housekeeping."""
