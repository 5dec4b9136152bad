//! Runs on real servers. `make test-real` runs every test in a module of this name.

mod fluss_clients;
mod fluss_faults;
mod fluss_logs;
mod fluss_tables;
mod fluss_verdicts;
mod grafana;
mod history;
mod known_bugs;
mod linearizable;
mod other_systems;
