//! Everything that is shown to a user. Nothing here decides a verdict.

pub mod audit;
pub mod faults;
pub mod faults_json;
pub mod faults_page;
pub mod fuzz;
pub mod gate_check;
pub mod inspect;
pub mod matrix_html;
pub mod matrix_terminal;
pub mod regen;
pub mod releases;
pub mod remedy;
pub mod review;
pub mod run;
pub mod style;
pub mod upgrade;
