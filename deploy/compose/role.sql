-- Run once, on an empty volume. A superuser could run programs on the server and read its files, so Signalbox gets an
-- ordinary role, and the superuser can sign in only from inside this container.
\getenv password POSTGRES_PASSWORD
CREATE ROLE signalbox LOGIN PASSWORD :'password';
CREATE DATABASE signalbox OWNER signalbox;
ALTER ROLE CURRENT_USER PASSWORD NULL;
