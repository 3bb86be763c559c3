"""An MCP server that stands before a catalog and other MCP servers, and lists two tools."""
