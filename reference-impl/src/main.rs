//! The reference behind the adapter protocol, for `--adapter exec:reference-adapter`.

fn main() -> std::io::Result<()> {
    conformance_spec::model::serve(&mut reference_impl::Reference::default())
}
