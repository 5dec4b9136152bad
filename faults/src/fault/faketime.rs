//! libfaketime: where it is, and which programs it cannot fool or cannot live with.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use elf::endian::AnyEndian;
use elf::{ElfBytes, ElfStream, abi};

use crate::SCRATCH;
use crate::lab::isolation;

/// How long a program may sit asleep while it is being loaded, and how often it is looked at.
const STUCK_AFTER_LOOKS: usize = 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For one that spins instead, on a machine that may be busy.
const MOST_LOOKS: usize = 200;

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

pub(super) fn preload(command: &mut Command, library: &Path, offset_file: &Path) {
    command
        .env("LD_PRELOAD", library)
        .env("FAKETIME_TIMESTAMP_FILE", offset_file)
        .env("FAKETIME_CACHE_DURATION", "0")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        // Without this, timed waits return at once, and an idle server burns every core.
        .env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
}

/// Says that the program never gets to its own code under the library, as happens when its
/// allocator reads the clock. It is tried with no network, and ended once the loader has done.
pub(super) fn breaks(program: &Path) -> Option<String> {
    // A script would run on, and its interpreter is not the server.
    ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
    let [library, offset] = ["libfaketime.so", "clock"].map(|name| Path::new(SCRATCH).join(name));
    let mut command = Command::new(program);
    command
        .arg("--version")
        .env_clear()
        .env("LD_DEBUG", "files");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    preload(&mut command, &library, &offset);
    let (isolate, bytes) = (isolation(), mended_library().ok()?);
    // SAFETY: it only makes system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(move || {
            isolate()?;
            fs::write(&library, &bytes)?;
            fs::write(&offset, "+0\n")
        })
    };
    // A machine that allows no lab is told so later.
    let mut child = command.spawn().ok()?;
    let (said, (done, loaded)) = (BufReader::new(child.stderr.take()?), mpsc::channel());
    std::thread::spawn(move || {
        let mut lines = said.lines().map_while(Result::ok);
        done.send(lines.any(|line| line.contains("transferring control")))
    });
    let process = procfs::process::Process::new(child.id() as i32);
    let is_asleep = || {
        process
            .as_ref()
            .is_ok_and(|it| it.stat().is_ok_and(|it| it.state == 'S'))
    };
    let (mut asleep, mut has_loaded) = (0, None);
    for _ in 0..MOST_LOOKS {
        has_loaded = loaded.recv_timeout(LOOK_EVERY).ok();
        asleep = if is_asleep() { asleep + 1 } else { 0 };
        if has_loaded.is_some() || asleep == STUCK_AFTER_LOOKS {
            break;
        }
    }
    // It may have ended by itself.
    let _ = child.kill();
    let _ = child.wait();
    has_loaded.is_none().then(|| {
        format!(
            "{} hangs as it loads under libfaketime, as programs with jemalloc do: use a build with the C library's own allocator, or another fault",
            program.display()
        )
    })
}

pub(super) fn copy_library(to: &Path) -> io::Result<()> {
    fs::write(to, mended_library()?)
}

/// The library, with its `clock_nanosleep` hidden from the loader. In 0.9.10 that function
/// shifts deadlines on the monotonic clock even when told to leave that clock alone, and so fails
/// every sleep of, for one, Python 3.11.
fn mended_library() -> io::Result<Vec<u8>> {
    let mut library = fs::read(find_library().ok_or(io::ErrorKind::NotFound)?)?;
    let bindings = bindings_of("clock_nanosleep", &library);
    for offset in bindings.ok_or(io::ErrorKind::InvalidData)? {
        library[offset] = abi::STB_LOCAL << 4 | abi::STT_FUNC;
    }
    Ok(library)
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
