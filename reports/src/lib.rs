//! Internal to faultgauge.
