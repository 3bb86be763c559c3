# A pattern can backtrack for hours, and only a process can be killed.
isolation: process
timeout: 5s
