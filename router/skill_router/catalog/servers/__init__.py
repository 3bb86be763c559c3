"""The MCP servers of a host's configuration. Only `config` works without the `mcp` extra."""
