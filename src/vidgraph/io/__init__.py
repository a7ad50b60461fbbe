"""Files: written whole, versioned, stored, downloaded and read ahead."""
