//! The fluss driver.
