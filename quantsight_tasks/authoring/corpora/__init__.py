"""Getting dated articles: from a published data set, or from web archives."""
