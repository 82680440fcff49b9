"""Text preprocessing, language detection, tokenization and sequence building."""
