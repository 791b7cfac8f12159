//! The file tools, search and working memory.
