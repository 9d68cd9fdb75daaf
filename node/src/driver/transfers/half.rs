//! Half of a link's stream, in the shape that iroh-blobs asks for. It has no error codes: a
//! transfer that fails ends its stream.

use std::io;

use iroh::endpoint::VarInt;
use iroh_blobs::util::{AsyncReadRecvStreamExtra, AsyncWriteSendStreamExtra};
use tokio::io::{AsyncRead, AsyncWrite};

pub struct Half<T>(pub T);

impl<T: AsyncRead + Unpin + Send> AsyncReadRecvStreamExtra for Half<T> {
    fn inner(&mut self) -> &mut (impl AsyncRead + Unpin + Send) {
        &mut self.0
    }

    fn stop(&mut self, _: VarInt) -> io::Result<()> {
        Ok(())
    }

    fn id(&self) -> u64 {
        0
    }
}

impl<T: AsyncWrite + Unpin + Send> AsyncWriteSendStreamExtra for Half<T> {
    fn inner(&mut self) -> &mut (impl AsyncWrite + Unpin + Send) {
        &mut self.0
    }

    fn reset(&mut self, _: VarInt) -> io::Result<()> {
        Ok(())
    }

    async fn stopped(&mut self) -> io::Result<Option<VarInt>> {
        Ok(None)
    }

    fn id(&self) -> u64 {
        0
    }
}
