"""`regard serve`: the HTTP API, an Azure-compatible API, and the web page."""
