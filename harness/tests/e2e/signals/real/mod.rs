pub mod etcd;
pub mod fluss;
pub mod kafka;
pub mod opensearch;
