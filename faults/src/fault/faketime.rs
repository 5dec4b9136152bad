//! libfaketime: where it is, and which programs it cannot fool.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use elf::endian::AnyEndian;
use elf::{ElfBytes, ElfStream, abi};

/// Where Debian, Fedora, Arch and a build from source put it.
pub(super) fn find_library() -> Option<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"]
        .into_iter()
        .map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1"))
        .find(|file| file.is_file())
}

/// Says why the program reads the clock past the C library, if it is known to.
pub(super) fn ignores_preloads(program: &Path) -> Option<String> {
    let mut binary = ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
    let is_static = (binary.segments().iter()).all(|segment| segment.p_type != abi::PT_INTERP);
    let kind = match binary.section_header_by_name(".go.buildinfo") {
        Ok(Some(_)) => "a Go program",
        _ if is_static => "linked statically",
        _ => return None,
    };
    Some(format!(
        "{} is {kind}, so it reads the clock where libfaketime cannot shift it",
        program.display()
    ))
}

/// Copies the library, with its `clock_nanosleep` hidden from the loader. In 0.9.10 that function
/// shifts deadlines on the monotonic clock even when told to leave that clock alone, and so fails
/// every sleep of, for one, Python 3.11.
pub(super) fn copy_library(to: &Path) -> io::Result<()> {
    let mut library = fs::read(find_library().ok_or(io::ErrorKind::NotFound)?)?;
    let bindings = bindings_of("clock_nanosleep", &library);
    for offset in bindings.ok_or(io::ErrorKind::InvalidData)? {
        library[offset] = abi::STB_LOCAL << 4 | abi::STT_FUNC;
    }
    fs::write(to, library)
}

/// Where in the file each version of this symbol has its binding and type.
fn bindings_of(name: &str, library: &[u8]) -> Option<Vec<usize>> {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(library).ok()?;
    let table = elf.section_header_by_name(".dynsym").ok()??;
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let within_entry = match elf.ehdr.class {
        elf::file::Class::ELF64 => 4,
        elf::file::Class::ELF32 => 12,
    };
    let own = (0..).zip(symbols).filter(|(_, symbol)| {
        !symbol.is_undefined()
            && names
                .get(symbol.st_name as usize)
                .is_ok_and(|own| own == name)
    });
    let offset = |index: u64| (table.sh_offset + index * table.sh_entsize + within_entry) as usize;
    Some(own.map(|(index, _)| offset(index)).collect())
}
