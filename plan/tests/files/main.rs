//! Reading, damaging, changing and describing the files that users write.

mod edit;
mod fuzz;
mod pools;
mod schemas;
