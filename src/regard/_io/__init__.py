"""Reading and writing files: users' tables, labelled corpora and word vectors."""
