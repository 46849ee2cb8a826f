//! The reference behind the adapter protocol, for `--adapter exec:reference-adapter`.

fn main() -> std::io::Result<()> {
    conformance_spec::serve(&mut reference_impl::Reference::default())
}
