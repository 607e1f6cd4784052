//! What lies between a client and its servers: loopback alone, or a proxy that holds each answer for
//! a millisecond. The proxy keeps reading while it holds, so it does not limit throughput.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use camel_runtime::BoxError;
use workloads::summary::median;

const DELAY: Duration = Duration::from_millis(1);
const BUFFER_SIZE: usize = 256 << 10;
const HOST: &str = "127.0.0.1";
/// A Kafka answer that names the broker does so within this many bytes of its start.
const KAFKA_ADDRESS_WITHIN: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Loopback,
    Delayed,
}

impl Network {
    /// The URL at which a client reaches the server of `url`.
    pub fn reach(self, url: &str) -> Result<String, BoxError> {
        if self == Self::Loopback {
            return Ok(url.to_owned());
        }
        let (start, rest) = url.rsplit_once(':').ok_or("a URL has no port")?;
        let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let proxy = start_proxy(port.parse()?, url.starts_with("kafka:"))?;
        Ok(format!("{start}:{proxy}{path}"))
    }
}

#[derive(Clone, Copy)]
struct Proxy {
    port: u16,
    server_port: u16,
    is_kafka: bool,
}

/// Returns its port. It lasts as long as the process.
fn start_proxy(server_port: u16, is_kafka: bool) -> io::Result<u16> {
    let listener = TcpListener::bind((HOST, 0))?;
    let proxy = Proxy { port: listener.local_addr()?.port(), server_port, is_kafka };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || proxy.relay(&client));
        }
    });
    Ok(proxy.port)
}

impl Proxy {
    /// It uses threads, since tokio's timers are no finer than a millisecond.
    fn relay(self, mut client: &TcpStream) -> io::Result<()> {
        let mut server = &connect(self.server_port)?;
        client.set_nodelay(true)?;
        let (held, due) = mpsc::channel::<(Instant, Vec<u8>)>();
        thread::scope(|scope| {
            scope.spawn(move || {
                _ = io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, client), &mut server);
                server.shutdown(Shutdown::Write)
            });
            scope.spawn(move || {
                _ = due.iter().try_for_each(|(time, answer)| {
                    thread::sleep(time.saturating_duration_since(Instant::now()));
                    client.write_all(&answer)
                });
                client.shutdown(Shutdown::Both)
            });
            let mut answers = BufReader::with_capacity(BUFFER_SIZE, server);
            while let Ok(answer) = self.next_answer(&mut answers)
                && !answer.is_empty()
                && held.send((Instant::now() + DELAY, answer)).is_ok()
            {}
            drop(held);
        });
        Ok(())
    }

    fn next_answer(self, answers: &mut impl BufRead) -> io::Result<Vec<u8>> {
        if self.is_kafka {
            return self.next_kafka_answer(answers);
        }
        let bytes = answers.fill_buf()?.to_vec();
        answers.consume(bytes.len());
        Ok(bytes)
    }

    /// A Kafka client connects to the address that the broker advertises, so the proxy puts its own
    /// port there.
    fn next_kafka_answer(self, answers: &mut impl Read) -> io::Result<Vec<u8>> {
        let mut size = [0; 4];
        answers.read_exact(&mut size)?;
        let mut answer = vec![0; size.len() + u32::from_be_bytes(size) as usize];
        answer[..size.len()].copy_from_slice(&size);
        answers.read_exact(&mut answer[size.len()..])?;

        let address = |port: u16| [HOST.as_bytes(), &u32::from(port).to_be_bytes()].concat();
        let advertised = address(self.server_port);
        let mut places = answer.windows(advertised.len()).take(KAFKA_ADDRESS_WITHIN);
        if let Some(place) = places.position(|bytes| bytes == advertised) {
            answer[place..][..advertised.len()].copy_from_slice(&address(self.port));
        }
        Ok(answer)
    }
}

fn connect(port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// The median time for which an echo of this many bytes is awaited, in milliseconds.
fn echo_millis(port: u16, size: usize) -> io::Result<f64> {
    let (mut socket, mut bytes) = (connect(port)?, vec![0; size]);
    let mut echo = || {
        let began = Instant::now();
        socket.write_all(&bytes)?;
        socket.read_exact(&mut bytes)?;
        Ok(began.elapsed().as_secs_f64() * 1e3)
    };
    let times: Vec<f64> = (0..301).map(|_| echo()).collect::<io::Result<_>>()?;
    Ok(median(times.into_iter()))
}

/// Prints what the proxy adds to a round trip, for one byte and for a window of messages.
pub fn print_added_delay() -> io::Result<()> {
    let listener = TcpListener::bind((HOST, 0))?;
    let port = listener.local_addr()?.port();
    let proxy = start_proxy(port, false)?;
    for size in [1, 512_000] {
        let mut times = Vec::new();
        for port in [port, proxy] {
            let client = thread::spawn(move || echo_millis(port, size));
            let (mut socket, _) = listener.accept()?;
            socket.set_nodelay(true)?;
            let mut bytes = vec![0; size];
            while socket.read_exact(&mut bytes).is_ok() {
                socket.write_all(&bytes)?;
            }
            times.push(client.join().expect("the client does not panic")?);
        }
        println!("the proxy adds {:.2} ms to a round trip of {size} bytes", times[1] - times[0]);
    }
    Ok(())
}
