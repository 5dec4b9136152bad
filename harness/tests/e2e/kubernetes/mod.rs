//! Runs on a real API server, controller manager and scheduler. The node is a fixture, and no kubelet.

mod chaos_mesh;
mod cluster;
mod faults;
mod fluss;
mod guards;
mod jobs;
