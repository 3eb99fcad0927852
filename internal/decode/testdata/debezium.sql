-- debezium.tsv.gz holds the key and the value of each event that Debezium 3.7.1 (embedded
-- engine, JSON converter, skipped.operations=none) made of these statements on PostgreSQL 18
-- with PostGIS, apart from the long insert into trails.
create extension postgis;
create table parcels(id int primary key, zip text, big bigint, price numeric(10,2), exact numeric(20,4), loose numeric, ratio float8, day date, local timestamp, at timestamptz, clock time, doc jsonb, tags text[], prices numeric(5,1)[], blob bytea, uid uuid, geom geometry(GeometryZ,5070));
create table stops(id int primary key, place point);
create table pings(id int primary key, lon numeric(9,6) not null, lat numeric(9,6) not null);
create table zones(id int primary key, name text not null, area geography not null);
create table trails(id int primary key, name text, geom geometry);
alter table zones replica identity full;
insert into parcels values (1,'00501',9007199254740993,-12.50,9999999999999999.9999,0.001,'NaN','2024-03-01','2024-03-01 12:00:00.5','2024-03-01 12:00:00+02','08:30:00','{"a": [1, 2]}','{x,y}','{1.5,-2.0}','\x00ff','a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11','SRID=5070;POLYGON Z((0 0 1,4 0 1,4 4 1,0 0 1))'::geometry);
-- The connector starts here.
insert into parcels(id) values (2);
delete from parcels where id=1;
insert into stops values (1,'(1.5,2.5)'),(2,null);
insert into pings values (1,-93.123456,44.5);
delete from pings;
insert into zones values (1,'a','POINT(10 20)');
update zones set area='LINESTRING(1 2,3 4)';
delete from zones;
insert into trails select 1,'long',st_makeline(array_agg(st_point(sin(i),cos(i)))) from generate_series(1,2000) i;
update trails set name='renamed';
truncate stops;
