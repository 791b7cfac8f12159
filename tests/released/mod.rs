//! A project that the first release wrote.
