"""The basics that the whole core shares, and the files that workflows carry."""
