"""Translation between the dialects of language model APIs: pure and synchronous, with no I/O."""
