//! Compiles the .proto files with protox, so that no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    for (source, name, later) in [("proto", "wire", &["vector.proto"][..]), ("src/v1/proto", "v1", &[])] {
        println!("cargo::rerun-if-changed={source}");
        let files = ["json_details.proto", "table.proto", "row_ids.proto", "scalar_details.proto"];
        let descriptors = protox::compile(files.iter().chain(later), [source])?;
        let out_dir = PathBuf::from(env::var("OUT_DIR")?).join(name);
        fs::create_dir_all(&out_dir)?;
        fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
        prost_build::Config::new().out_dir(out_dir).include_file("messages.rs").compile_fds(descriptors)?;
    }
    Ok(())
}
