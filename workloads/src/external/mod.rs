//! The external driver.
