"""Opening the files that gensim saved. They are pickles, which are read here as data."""
