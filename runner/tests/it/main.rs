//! The tests that run the program as a user does. They are one binary, so that they link once.

#![cfg(test)]

mod architecture;
mod audit;
mod audit_options;
mod bad_adapters;
mod blame;
mod case_files;
mod corpus;
mod engines;
mod faults;
mod fuzz;
mod gate_check;
mod gates;
mod lazy_adapters;
mod loading;
mod manual;
mod memory;
mod outputs;
mod proposals;
mod protocol;
mod races;
mod regen;
mod reports;
mod review;
mod review_schema;
mod stored;
mod support;
mod verdicts;
mod wildcards;
