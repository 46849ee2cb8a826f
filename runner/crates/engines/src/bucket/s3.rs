//! The part of S3 that Lance needs for small tables, on a folder: GET with a range, HEAD, LIST, a conditional PUT, and deletes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{ErrorKind, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, SecondsFormat, Utc};
use hyper::{Method, Response, StatusCode, body::Bytes, header, http::request::Parts};
use quick_xml::escape::escape;
use serde::Deserialize;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::gate::Verb;

pub const BUCKET: &str = "scratch";

pub struct Call {
    head: Parts,
    body: Bytes,
    query: BTreeMap<String, String>,
    /// The one key or prefix that it names, or those that it deletes.
    keys: Vec<String>,
}

#[derive(Deserialize)]
struct Deletion {
    #[serde(rename = "Object")]
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    #[serde(rename = "Key")]
    key: String,
}

pub fn status(code: StatusCode) -> Response<Vec<u8>> {
    let mut response = Response::default();
    *response.status_mut() = code;
    response
}

impl Call {
    pub fn new(head: Parts, body: Bytes) -> Self {
        let pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query: BTreeMap<String, String> = pairs.into_owned().collect();
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let key = query.get("prefix").map_or(path.splitn(3, '/').nth(2).unwrap_or_default(), String::as_str);
        let deletion = query.get("delete").and_then(|_| quick_xml::de::from_reader::<_, Deletion>(&body[..]).ok());
        let keys = deletion.map_or(vec![key.to_owned()], |it| it.objects.into_iter().map(|it| it.key).collect());
        Self { head, body, query, keys }
    }

    pub fn verb(&self) -> Verb {
        match self.head.method {
            Method::PUT => Verb::Write,
            Method::DELETE | Method::POST => Verb::Delete,
            _ if self.query.contains_key("list-type") => Verb::List,
            _ => Verb::Read,
        }
    }

    /// The folder of the table that the request is in.
    pub fn folder(&self) -> String {
        self.keys.iter().filter_map(|key| key.split('/').nth(1)).min().unwrap_or_default().to_owned()
    }

    pub fn answer(&self, root: &Path) -> Result<Response<Vec<u8>>> {
        let is_inside = |key: &String| Path::new(key).components().all(|it| matches!(it, Component::Normal(_)));
        ensure!(self.keys.iter().all(is_inside), "a key leads out of the bucket");
        let is_in_parts = self.query.keys().any(|name| name.starts_with("upload"));
        ensure!(!is_in_parts && self.header("x-amz-copy-source").is_none(), "it takes no copy, and no upload in parts");
        let paths = Vec::from_iter(self.keys.iter().map(|key| root.join(key)));
        match (self.verb(), paths.as_slice()) {
            (Verb::Delete, _) => self.delete(&paths),
            (Verb::List, [folder]) => self.list(root, folder),
            (Verb::Read, [path]) => self.read(path),
            (Verb::Write, [path]) => self.write(root, path),
            _ => bail!("it names no key"),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn read(&self, path: &Path) -> Result<Response<Vec<u8>>> {
        let Some((bytes, (tag, written))) = fs::read(path).ok().zip(stamp(path)) else {
            return Ok(status(StatusCode::NOT_FOUND));
        };
        let response =
            Response::builder().header(header::ETAG, tag).header(header::LAST_MODIFIED, written.to_rfc2822());
        let Some(range) = self.header("range").and_then(|it| it.strip_prefix("bytes=")?.split_once('-')) else {
            return Ok(response.header(header::CONTENT_LENGTH, bytes.len()).body(bytes)?);
        };
        let range = match range {
            ("", tail) => bytes.len().saturating_sub(tail.parse()?)..bytes.len(),
            (first, "") => first.parse()?..bytes.len(),
            (first, last) => first.parse()?..bytes.len().min(last.parse::<usize>()?.saturating_add(1)),
        };
        if range.is_empty() {
            return Ok(status(StatusCode::RANGE_NOT_SATISFIABLE));
        }
        let shown = format!("bytes {}-{}/{}", range.start, range.end - 1, bytes.len());
        Ok(response
            .status(StatusCode::PARTIAL_CONTENT)
            .header(header::CONTENT_RANGE, shown)
            .body(bytes[range].to_vec())?)
    }

    fn write(&self, root: &Path, path: &Path) -> Result<Response<Vec<u8>>> {
        if self.header("if-match").is_some_and(|wanted| stamp(path).is_none_or(|(tag, _)| tag != wanted)) {
            return Ok(status(StatusCode::PRECONDITION_FAILED));
        }
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        let mut file = NamedTempFile::new_in(root)?;
        file.write_all(&self.body)?;
        let placed =
            if self.header("if-none-match").is_some() { file.persist_noclobber(path) } else { file.persist(path) };
        match placed {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => {
                return Ok(status(StatusCode::PRECONDITION_FAILED));
            }
            placed => drop(placed?),
        }
        Ok(Response::builder().header(header::ETAG, stamp(path).context("the file is gone")?.0).body(Vec::new())?)
    }

    fn delete(&self, paths: &[PathBuf]) -> Result<Response<Vec<u8>>> {
        // S3 deletes what is not there too.
        paths.iter().for_each(|path| drop(fs::remove_file(path)));
        let each = self.keys.iter().map(|key| format!("<Deleted><Key>{}</Key></Deleted>", escape(key)));
        Ok(Response::new(format!("<DeleteResult>{}</DeleteResult>", String::from_iter(each)).into()))
    }

    /// Lance's prefixes end at a `/`. All keys fit on one page.
    fn list(&self, root: &Path, folder: &Path) -> Result<Response<Vec<u8>>> {
        let (prefix, after) = (&self.keys[0], self.query.get("start-after").map_or("", String::as_str));
        let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::new());
        for entry in WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let key = entry.path().strip_prefix(root)?.to_string_lossy().replace('\\', "/");
            let inner = key.strip_prefix(prefix).and_then(|rest| rest.split_once('/'));
            if let Some((name, _)) = inner.filter(|_| self.query.contains_key("delimiter")) {
                folders.insert(format!(
                    "<CommonPrefixes><Prefix>{}/</Prefix></CommonPrefixes>",
                    escape(format!("{prefix}{name}"))
                ));
            } else if let (Some((tag, written)), Ok(file), true) =
                (stamp(entry.path()), entry.metadata(), *key > *after)
            {
                let (name, size, written) =
                    (escape(&key), file.len(), written.to_rfc3339_opts(SecondsFormat::Millis, true));
                let about = format!("<Size>{size}</Size><ETag>{tag}</ETag><LastModified>{written}</LastModified>");
                files.insert(key.clone(), format!("<Contents><Key>{name}</Key>{about}</Contents>"));
            }
        }
        let listed = String::from_iter(files.into_values().chain(folders));
        Ok(Response::new(format!("<ListBucketResult>{listed}</ListBucketResult>").into()))
    }
}

/// A file's ETag, and when it was written.
fn stamp(path: &Path) -> Option<(String, DateTime<Utc>)> {
    let written: DateTime<Utc> = fs::metadata(path).ok()?.modified().ok()?.into();
    let digest = sha1_smol::Sha1::from(fs::read(path).ok()?).digest();
    Some((format!("\"{digest}\""), written))
}
