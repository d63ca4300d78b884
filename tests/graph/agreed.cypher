// Queries that both back ends must answer alike, one a line. The graph is that of study.py.
RETURN 7/2, -7/2, 7%3, -7%3, 7.5%2, 2^3, -2^2, 2^3^2, 1=1.0, 1<'a', 1='1', 1<>'1', null=null, [1,null]=[1,2]
RETURN [1,2]<[1,3], 'a'+1, 1+'a', 'a'+1.0, 'a'+null, [1]+2, [1]+[2], 1 IN [null,2], null IN [], 1 IN [1.0]
RETURN true AND null, true XOR null, NOT null, 'a' STARTS WITH 1, 'ab' CONTAINS '', 'abc' =~ 'b', 'abc' =~ 'a.*'
RETURN 'ABC' =~ '(?i)abc', [1,2,3][-1], [1,2,3][5], [1,2,3][1..], [1,2,3][..-1], [1,2,3][1+0], {a:1}.a, {a:1}['a']
RETURN {a:1,id:2,nodes:3,properties:4}, keys({a:1}), abs(-2), abs(-2.5), ceil(1.2), ceil(1), floor(-1.2)
RETURN round(2.5), round(-2.5), round(3), round(1.005,2), round(2.675,2), round(-0.125,2), sign(-2.5), sign(0)
RETURN sqrt(-1), sqrt(4), log(0), log(-1), log(100), log10(0), log10(100), exp(1), exp(1000), pi(), sin(1)
RETURN cos(1), tan(1), atan2(1,2), toInteger('1.7'), toInteger('x'), toInteger(-1.7), toInteger(true)
RETURN toFloat('1e3'), toFloat('x'), toFloat(1), toString(1.0), toString(true), toString(1), toBoolean('true')
RETURN size('é😀'), size([1]), size(null), toUpper('ß'), toLower('İ'), trim(' a '), ltrim(' a'), rtrim('a ')
RETURN left('é😀c',2), right('abc',5), substring('é😀c',1,1), substring('abc',5), replace('abc','','x'), replace('abc','b','')
RETURN split('a,b,',','), split('abc',''), split('',','), reverse('a😀b'), reverse([1,2]), head([]), last([1])
RETURN tail([1,2]), range(1,3), range(3,1), range(5,1,-2), coalesce(null,1), all(x IN [] WHERE x>1), all(x IN [null] WHERE x>1)
RETURN any(x IN [null,2] WHERE x>1), any(x IN [null] WHERE x>1), none(x IN [null] WHERE x>1), single(x IN [2,null] WHERE x>1)
RETURN all(x IN null WHERE x>1), reduce(a=1.0,x IN [1,2]|a*x), [x IN null|x], [x IN [1,2,null] WHERE x>1|x*2]
RETURN CASE null WHEN null THEN 1 ELSE 2 END, CASE 1 WHEN 1.0 THEN 1 END, CASE WHEN null THEN 1 ELSE 2 END
RETURN 'a\nb\t\'\"\\', "é\u00e9", 1e3, .5, 0x1F, 0o17, 'a' || 'b', 1 IS :: INTEGER, true > false, -0.0, 1 - -1
RETURN 2*-1, null IS NULL, NOT 1 = 2, 1 + 1 IS NULL, [[1,2]][0][1], 5/2.0, 'Z'<'a', 1 IN null, toInteger(null)
RETURN [1,2]=[1,2.0], {a:1}={a:1}, {a:null}={a:null}, 0.1+0.2, (-8)^0.5, toFloat('NaN')
UNWIND [] AS x RETURN sum(x)
UNWIND [] AS x RETURN avg(x)
UNWIND [] AS x RETURN min(x)
UNWIND [] AS x RETURN max(x)
UNWIND [] AS x RETURN stDev(x)
UNWIND [] AS x RETURN count(DISTINCT x)
UNWIND [] AS x RETURN collect(DISTINCT x)
UNWIND [] AS x RETURN sum(DISTINCT x)
UNWIND [1,2.5] AS x RETURN sum(x)
UNWIND [1,2.5] AS x RETURN avg(x)
UNWIND [1,2.5] AS x RETURN min(x)
UNWIND [1,2.5] AS x RETURN max(x)
UNWIND [1,2.5] AS x RETURN stDev(x)
UNWIND [1,2.5] AS x RETURN count(DISTINCT x)
UNWIND [1,2.5] AS x RETURN collect(DISTINCT x)
UNWIND [1,2.5] AS x RETURN sum(DISTINCT x)
UNWIND [1,'a',2.5,true] AS x RETURN min(x)
UNWIND [1,'a',2.5,true] AS x RETURN max(x)
UNWIND [1,'a',2.5,true] AS x RETURN count(DISTINCT x)
UNWIND [1,'a',2.5,true] AS x RETURN collect(DISTINCT x)
UNWIND [1,1.0,2] AS x RETURN sum(x)
UNWIND [1,1.0,2] AS x RETURN avg(x)
UNWIND [1,1.0,2] AS x RETURN min(x)
UNWIND [1,1.0,2] AS x RETURN max(x)
UNWIND [1,1.0,2] AS x RETURN stDev(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN sum(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN avg(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN min(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN max(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN stDev(x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN count(DISTINCT x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN collect(DISTINCT x)
UNWIND [1.5,2.5,0.5,7.0] AS x RETURN sum(DISTINCT x)
UNWIND [1,'a',null,2.5,true,[1]] AS x RETURN x ORDER BY x
UNWIND [1,'a',null,2.5,true,[1]] AS x RETURN x ORDER BY x DESC
UNWIND 1 AS x RETURN x
UNWIND null AS x RETURN x
MATCH (n) RETURN n
MATCH (n) RETURN n.id, n.name, n.type, n.title, n.label, n.node_type, labels(n), size(keys(n))
MATCH (n) UNWIND keys(n) AS k RETURN k, n[k]
MATCH (n) WHERE 'name' IN keys(n) RETURN n['name'], n{.*}
MATCH (n:Entity) WITH n, 1 AS z RETURN n{.id, z}, n{.id,z}.z
MATCH (n:Entity) WITH n AS z, 1 AS a RETURN *
MATCH (n:Entity) RETURN n.id, count(*) + 1, 2*count(n)/3
MATCH (n:Entity)-[r]->() RETURN n.id, count(*) ORDER BY count(*) DESC, n.id LIMIT 3
MATCH (n:Entity)-[r]->() RETURN n.id AS a, count(*) AS c ORDER BY n.id DESC LIMIT 3
MATCH (n:Entity)-[r]->() RETURN n, count(*) AS c ORDER BY n.id DESC LIMIT 3
MATCH (n:Entity)-[r]->() RETURN DISTINCT n.id ORDER BY n.id DESC LIMIT 3
MATCH (n:Entity)-[r]->() RETURN DISTINCT n ORDER BY n.id DESC LIMIT 3
MATCH (n:Entity)-[r]->() RETURN n.id AS a, count(*) AS c ORDER BY -c, a LIMIT 3
MATCH (n:Entity)-[r]->(m) RETURN r.score AS n ORDER BY n LIMIT 3
MATCH (n:Entity)-[r]->(m) RETURN n.id, r.score ORDER BY abs(r.score-0.5), m.id, n.id, r.score LIMIT 6
MATCH (n:Entity)-[r]->(m) WITH n, m ORDER BY m.id DESC, n.id WITH n, collect(m.id) AS l RETURN n.id, l, l[0..2]
MATCH (n:Entity)-[r]->(m) WITH n, m ORDER BY m.id DESC, n.id LIMIT 7 RETURN count(*), collect(n.id)
MATCH (n:Entity) WITH n ORDER BY n.id LIMIT 3 WHERE n.id > 'G0' RETURN n.id
MATCH (n:Entity) WITH n.id AS i WHERE n.size > 1 RETURN i
MATCH (n:Entity) WITH n.id AS i ORDER BY n.size, i LIMIT 3 RETURN i
MATCH (n:Entity) WITH collect(n) AS l UNWIND l AS m MATCH (m)-[r:BINDS]->(k) RETURN m.id, k.id
MATCH ()-[r:BINDS]->() WITH r MATCH (a)-[r]-(b) RETURN a.id, b.id
MATCH (a)-[r:BINDS]->(b) MATCH (a)-[s:BINDS]->(b) WHERE r <> s RETURN count(*)
MATCH (a)-->(b)<--(c)--(a) RETURN count(*)
MATCH (a:Run|Dataset) RETURN count(*)
MATCH (a:Run:Entity) RETURN count(*)
MATCH (a) WHERE a:Run OR a:Dataset RETURN count(*)
MATCH (a:Entity)-[r]->(b) WHERE r:BINDS RETURN count(*)
MATCH (a:Entity)-[:BINDS* {run:'ppi'}]-(b) RETURN count(*)
MATCH (a:Entity {id:'G0'})-[:REGULATES* {run:'liver'}]-(b) RETURN count(*)
MATCH p=(a:Entity {id:'G0'})-[:REGULATES*]->(b) RETURN max(length(p)), count(*)
MATCH (a:Entity {id:'G0'})-[:REGULATES*2..]->(b) RETURN count(*)
MATCH (a:Entity {id:'G0'})-[:REGULATES*..12]->(b) RETURN count(*)
MATCH (a:Entity)-[:BINDS*1..3]-(b) RETURN DISTINCT a.id, b.id
MATCH (a:Entity)-[:LOOKED_UP*1..2 {run:'best'}]-(b) RETURN a.id, count(DISTINCT b)
MATCH (a:Entity)-[:LOOKED_UP*2..3 {run:'best'}]-(b) RETURN a.id, count(DISTINCT b)
MATCH (a:Run)-[:DERIVED_FROM*0..]->(b) RETURN a.name, b.name
MATCH p=(a:Run)-[:DERIVED_FROM*0..]->(b) RETURN p, nodes(p), relationships(p), [x IN nodes(p) | x.name], length(p)
MATCH p=(a:Run)<-[:DERIVED_FROM*]-(b:Run {name:'best'}) RETURN p
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=shortestPath((a)-[:REGULATES*]->(b)) RETURN a.id,b.id,length(p)
MATCH (a:Entity),(b:Entity) WHERE a<>b OPTIONAL MATCH p=shortestPath((a)-[:REGULATES*..2]->(b)) RETURN a.id,b.id,length(p)
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=shortestPath((a)<-[:REGULATES|BINDS*..2]-(b)) RETURN a.id,b.id,length(p)
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=shortestPath((a)-[*]-(b)) RETURN a.id,b.id,length(p)
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=allShortestPaths((a)-[:REGULATES*..4]->(b)) RETURN p
MATCH p=shortestPath((a:Entity {id:'G0'})-[:REGULATES*..4]-(b:Entity {id:'G3'})) RETURN length(p)
MATCH p=shortestPath((a:Entity {id:'G0'})-[:REGULATES*..4]-(b:Entity)) WHERE b.id<>'G0' RETURN b.id, length(p)
MATCH p=shortestPath((a:Entity {id:'G0'})-[:REGULATES*0..4]-(b:Entity)) RETURN b.id, length(p)
MATCH p=shortestPath((a:Entity {id:'G0'})-[:REGULATES]-(b:Entity)) WHERE a<>b RETURN b.id, length(p)
MATCH (a:Entity) WHERE (a)-[:BINDS]->() RETURN a.id
MATCH (a:Entity) WHERE NOT (a)-[:BINDS]->(:Entity {type:'TF'}) RETURN a.id
MATCH (a:Entity) WHERE exists((a)-[:BINDS]->()) RETURN a.id
MATCH (a:Entity) RETURN a.id, size([(a)-[r:BINDS]-(b) WHERE r.score>0.3 | b.id])
MATCH (a:Entity) RETURN a.id, COUNT { (a)--() }, COUNT { MATCH (a)-[r]->(b) WHERE r.score>.5 }, EXISTS { MATCH (a)-[r]->(b)-[s]->(a) WHERE r.run=s.run }
MATCH (a:Entity) RETURN a.id, COUNT { (a)-[:BINDS]-()-[:BINDS]-() }, COUNT { (a)-[:BINDS*1..2]-() }, COUNT { (a)-[:BINDS]-(), (a)-[:BINDS]-() }
MATCH (a:Entity) CALL (a) { MATCH (a)-[r]->(b) RETURN b.id AS b ORDER BY b LIMIT 2 } RETURN a.id, b
MATCH (a:Entity) CALL { WITH a MATCH (a)-[r:BINDS]->(b) RETURN count(*) AS c } RETURN a.id, c
MATCH (a:Entity) RETURN a.id AS x UNION MATCH (a:Run) RETURN a.name AS x UNION MATCH (a)-->() RETURN a.id AS x
MATCH (a:Entity) RETURN a.id AS x UNION ALL MATCH (a)-->() RETURN a.id AS x
MATCH (a:Entity) RETURN a.id AS x ORDER BY x LIMIT 2 UNION ALL MATCH (a:Entity) RETURN a.id AS x ORDER BY x DESC LIMIT 1
OPTIONAL MATCH (a:Entity {id:'none'}) MATCH (a)-->(b) RETURN count(*)
OPTIONAL MATCH (a:Entity {id:'none'}) OPTIONAL MATCH (a)-->(b) RETURN count(*), count(b)
MATCH (a:Entity) OPTIONAL MATCH (a)-[r:BINDS]->(b) RETURN a.id, collect(b.id) = [], size(collect({b: b.id})), count(r)
MATCH (a:Entity {id: null}) RETURN a
MATCH (a:Entity {name: null}) RETURN a
MATCH (a:Entity {size: 1.0}) RETURN a.id
MATCH ()-[r {dose: 1}]->() RETURN count(*)
MATCH ()-[r {dose: null}]->() RETURN count(*)
MATCH (a:Entity {id: 1}) RETURN a
MATCH (a:Entity)-[r {nothing: 1}]->() RETURN a
MATCH (a:Nothing) RETURN count(a)
MATCH (a:entity) RETURN count(a)
MATCH ()-[a:NOTHING]->() RETURN count(a)
MATCH ()-[a:binds]->() RETURN count(a)
MATCH (a:Entity) WHERE NOT a.name IN ['a'] RETURN a.id
MATCH (a:Entity) WHERE NOT a.name STARTS WITH 'a' RETURN a.id
MATCH (a:Entity) WHERE a.id IN ['G1','G1',null] RETURN a.id
MATCH (a:Entity) WHERE a.id = 'G1' OR a.id = 'G1' RETURN a.id
MATCH (a:Entity {id:'G1'}) WHERE a.id = 'G2' RETURN a.id
MATCH (a:Entity) WHERE a.id = 'G1' AND a.id = 'G2' RETURN a.id
MATCH (a:Entity) WHERE a.id > 1 RETURN a.id
MATCH (a:Entity) WHERE a.size > 1 AND a.size > 2 AND a.size <= 3.5 RETURN a.id
MATCH (x:Run) MATCH ()-[r {run: x.name}]->() RETURN x.name, count(r)
MATCH (x:Run) OPTIONAL MATCH ()-[r]->() WHERE r.run = x.name RETURN x.name, count(r)
MATCH (`a b`:Entity {id: "G1"}) RETURN `a b`, `a b`.id AS `x``y`
MATCH (a:Entity) RETURN a.id ORDER BY a.id LIMIT 0
MATCH (a:Entity) RETURN a.id ORDER BY a.id LIMIT 1+1
MATCH (a:Entity)-->(b) RETURN a.size, a.size + count(*)
MATCH (a:Entity)-->(b) WITH a, count(*) AS c RETURN a{.id, c}, toFloat(c)/2
MATCH (a:Entity)-->(b) RETURN a.id, size([x IN collect(b) WHERE x.size > 1]), size(collect(DISTINCT b)[..2])
MATCH (a:Entity)-->(b) WITH collect(DISTINCT b) AS l MATCH (c:Entity) WHERE NOT c IN l RETURN c.id
MATCH (a:Entity)-->(b) WITH a, {n: b} AS m RETURN m.n.id, m
MATCH (a:Nothing) RETURN count(*), sum(a.x), collect(a), avg(a.x), count(*) + 1, 5
MATCH (a:Nothing) RETURN count(*), sum(a.x), collect(a), avg(a.x), count(*) + 1
RETURN 6/2/3, 6/-2, 8/2^2, 8/(1+1)*2, 9/[3][0], 9/{a:2}.a, 9/CASE WHEN true THEN 2 ELSE 1 END + 1, 1/null, 7/abs(-2) AS x
RETURN 1.0%0.0
RETURN log(-1) IS NULL, sqrt(-1) IS NULL, log(null) IS NULL, log(0), -log10(0.0), sqrt(0), log(1)
UNWIND range(-2000,2000) AS i RETURN round(i/1000.0,2) * 100 - i/10.0
UNWIND [1e-5] AS x RETURN x IS :: FLOAT, x IS :: STRING NOT NULL
MATCH (a:Entity)-[r]->(b) RETURN a.id, round(avg(r.score),2), log(count(*)), sum(r.score)/count(*), stDev(r.score), 1.0*count(*)/count(DISTINCT b), sqrt(sum(r.score))
MATCH (a:Entity)-[r]->(b) RETURN a.id, {n: count(*)}
MATCH (a:Entity)-[r]->(b) RETURN a.id, [count(*)]
MATCH (a:Entity)-[r]->(b) RETURN a.id, count(*) > 5
MATCH (a:Entity)-[r]->(b) RETURN a.id, toString(count(*)), 'n=' + count(*), -count(*), count(*)^2, count(*)%2
MATCH (a:Entity)-[r]->(b) RETURN a.id, sum(b.size) ORDER BY sum(b.size) DESC, a.id
MATCH (a:Entity)-[r]->(b) RETURN a.id, round(avg(r.score),3) AS s ORDER BY round(avg(r.score),3) DESC, a.id
MATCH (a:Entity)-[r]->(b) RETURN sum(b.size), sum(a.size), avg(a.size), avg(b.size)
MATCH (a:Entity)-[r]->(b) RETURN round(r.score, 1), round(r.score,2), count(*)
MATCH (a:Nothing)-[r]->(b) RETURN round(avg(r.score),2), stDev(r.score), sum(r.x)/2
MATCH p=(a:Run)-[:DERIVED_FROM*]->() RETURN [x IN relationships(p) | startNode(x).name], [x IN relationships(p) | x{.*}], [x IN nodes(p) | labels(x)],[x IN nodes(p) | size(keys(x))], last(nodes(p)).name, nodes(p)[0].name, nodes(p)[size(nodes(p))-1]['name']
MATCH (a)-[r]->(b) WHERE EXISTS { (a)-[{run: r.run}]->(:Entity {id:'G5'}) } RETURN count(*)
MATCH (a)-[r]->(b) WHERE (a)-[{run: r.run}]->(:Entity {id:'G5'}) RETURN count(*)
MATCH (a)-[r]->(b) WHERE (b)-[{run: r.run}]->({id:b.id}) RETURN count(*)
MATCH (a)-[r]->(b) MATCH (b)-[s {run: r.run}]->(c) RETURN count(*)
MATCH (a)-[r]->(b) OPTIONAL MATCH (b)-[s {run: r.run}]->(c) RETURN count(s)
MATCH (a)-[r]->(b) MATCH (b)-[s*1..2 {run: r.run}]->(c) RETURN count(*)
MATCH (a:Entity) WITH a.id AS i MATCH (b:Entity {id:i})-[r]->() RETURN i, count(r)
UNWIND [{g:'G1'},{g:'G2'},{g:null}] AS m MATCH (b:Entity {id:m.g})-[r]->() RETURN m, count(r)
MATCH (a:Entity) RETURN a.id, COUNT { (a)-[:BINDS]-()-[:BINDS]-() } AS x, COUNT { (a)-[:BINDS*1..2]-() } AS y, COUNT { (a)-[:BINDS]-(), (a)-[:BINDS]-() } AS z
MATCH (a:Entity) RETURN a.id, COUNT { (a)--() } AS x, COUNT { MATCH (a)-[r]->(b) WHERE r.score>.5 } AS y, EXISTS { MATCH (a)-[r]->(b)-[s]->(a) WHERE r.run=s.run } AS z
MATCH (a:Entity) RETURN a.id, EXISTS { (a)-[:BINDS*2..2 {run:'ppi'}]-(a) } AS x, EXISTS { (a)-[:LOOKED_UP*1..2 {run:'best'}]-(a) } AS y, EXISTS { (a)-[:BINDS*]->(:Entity {id:'G3'}) } AS z
MATCH (a:Entity) RETURN a.id, COUNT { MATCH (a)-[:BINDS]->(b) MATCH (a)-[:BINDS]->(c) } AS x
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=allShortestPaths((a)-[:REGULATES|BINDS*..4]->(b)) RETURN p
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=allShortestPaths((a)<-[*]-(b)) RETURN p
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=shortestPath((a)-[:BINDS*]-(b)) RETURN a.id, b.id, length(p), size(relationships(p)), all(r IN relationships(p) WHERE type(r)='BINDS'), nodes(p)[0].id
MATCH (a:Entity),(b:Entity) WHERE a<>b MATCH p=shortestPath((a)<-[:REGULATES*]-(b)) RETURN a.id, b.id, all(i IN range(0,length(p)-1) WHERE endNode(relationships(p)[i]).id = nodes(p)[i].id AND type(relationships(p)[i])='REGULATES')
MATCH (a:Entity)-[r:BINDS]->(b) WITH a, r MATCH (a)-[r]->(c), (c)-[s:BINDS]-() RETURN count(*)
MATCH (a:Entity) OPTIONAL MATCH (a)-[r:BINDS]->(b) WITH a, r MATCH ()-[r]->(c) RETURN count(*)
MATCH (a:Entity)-->(b) WITH a AS b, b AS a RETURN a.id, b.id
MATCH (a:Entity)-->(b) WITH a MATCH (b:Run) RETURN count(*)
MATCH (a:Entity)-->(b) WITH a, count(*) AS n WITH n, count(*) AS k RETURN n, k ORDER BY n
MATCH (a:Entity)-->(b) WITH DISTINCT a RETURN count(*)
MATCH (a:Entity)-->(b) WITH a LIMIT 5 RETURN count(*)
MATCH (a:Entity)-[r]->(b) WITH r LIMIT 500 WHERE r.score > .5 RETURN count(*)
MATCH (a:Entity)-[r]->(b) RETURN r.dose ORDER BY r.dose DESC
MATCH (a:Entity)-[r]->(b) RETURN min(r.dose), max(r.dose), count(DISTINCT r.dose)
MATCH (a:Entity) RETURN [a.id, a.size] AS l ORDER BY l DESC
MATCH (a:Entity) RETURN a.id =~ 'G[1-3]', a.id ENDS WITH '1', a.name CONTAINS 'a', a.name IS NULL OR a.size > 1, toUpper(a.name), a.id + a.name, size(a.name)
MATCH (a:Entity) WHERE a.id =~ 'G\\d' RETURN count(*)
MATCH (a:Entity) RETURN (a.size) + 1, (a:Entity), (a.id IS NULL), NOT (a.size > 1)
MATCH (a:Entity) CALL (a) { MATCH (a)-[r:BINDS]->(b) RETURN b, r } RETURN a, r, b
MATCH (n:Entity) WHERE properties(n) = {id:'G8'} RETURN n.id
MATCH (n:Entity) WITH n.id AS i, n.id AS j WHERE i <= j RETURN count(*)
MATCH (n:Entity) WHERE (n.size > 1) AND (n)-->() RETURN count(*)
MATCH (n:Entity) WHERE n.size - 1 > -[1][0] - 1 RETURN count(*)
MATCH (n:Entity) WITH collect(n.size) AS l RETURN reduce(s=0, x IN l | s+x) / size(l), [x IN l WHERE x > 1 | x] = [] AS e
MATCH p=(a:Run)-[:DERIVED_FROM*]->() RETURN [x IN relationships(p) | x{.role}]
MATCH p=(a:Run)-[:DERIVED_FROM*]->() RETURN [x IN relationships(p) | properties(x)], [x IN relationships(p) | keys(x)] AS k, [x IN relationships(p) | x['role']] AS j
MATCH p=(a:Run)-[:DERIVED_FROM*]->() RETURN [x IN nodes(p) | x{.name}], [x IN nodes(p) | properties(x)] AS y
MATCH p=(a:Run)-[:DERIVED_FROM*]->() RETURN [x IN nodes(p) | x{.*}]
MATCH p=(a:Run)-[:DERIVED_FROM*]->() UNWIND relationships(p) AS x RETURN x{.role} AS a, type(x)
MATCH p=(a:Run)-[:DERIVED_FROM*]->() UNWIND relationships(p) AS x RETURN x{.*}
MATCH p=(a:Run)-[:DERIVED_FROM*]->() WHERE all(x IN nodes(p) WHERE x:Run) AND any(x IN relationships(p) WHERE x:DERIVED_FROM) RETURN count(*)
MATCH p=(a:Entity)-[:BINDS*1..2]->() WHERE all(x IN nodes(p) WHERE (x)-[:LOOKED_UP]->({id:'G6'})) RETURN count(*)
MATCH p=(a:Entity)-[:BINDS*1..2]->(b) WHERE none(x IN nodes(p)[1..] WHERE x = a) RETURN count(*)
MATCH p=(a:Entity)-[:BINDS*1..2]->(b) UNWIND nodes(p) AS n WITH DISTINCT n MATCH (n)-[r:LOOKED_UP]->() RETURN n.id, count(r)
MATCH ()-[r:BINDS]->() WITH r AS e WITH e, e.run AS z MATCH (b)-[s:BINDS {run: e.run}]->() RETURN count(*)
MATCH (a)-[r]->(b) MATCH (c:Entity {id: startNode(r).id}) RETURN count(*)
MATCH (a)-[r]->(b) MATCH (c:Entity {id: b.id + ''}) RETURN count(*)
MATCH (a)-[r]->(b) MATCH (b)-[{score: r.score * 1}]->() RETURN count(*)
MATCH ()-[r]->() RETURN r{.*} AS a, r{.score} AS b, properties(r) AS c, r.id, r.type, r.name
MATCH ()-[r]->(b) RETURN r.run + ':' + r.score + '/' + 2 * b.size, toString(r.score), toString(r.dose), 'a' + [1]
MATCH ()-[r]->(b) RETURN b.id, 'n=' + count(*), toString(count(*))
MATCH (n:Entity) WITH {a: n.id, b: n.size} AS m RETURN m{.a}, m.b
OPTIONAL MATCH (a:Entity {id:'none'}) RETURN a{.id} AS x, a{.*} AS y, keys(a) AS z, a['id'] AS w
MATCH (a:Entity)-[r]->(b) RETURN sum(a.size) - sum(b.size), sum(a.size), sum(b.size)
MATCH (a:Entity)-[r]->(b) RETURN a.id, sum(CASE WHEN r.score > .5 THEN 1 ELSE 0 END) - sum(CASE WHEN r.score < .3 THEN 1 ELSE 0 END)
MATCH (a:Entity)-[r]->(b) RETURN a.id, count(CASE WHEN r.score > .5 THEN 1 END) AS x, count(CASE WHEN r.score < .3 THEN 1 END) AS y
MATCH (a:Entity)-[r]->(b) RETURN a.id, count(CASE WHEN r.score > .5 THEN 1 END) AS x, count(CASE WHEN r.score < .3 THEN 1 END) AS y ORDER BY count(CASE WHEN r.score < .3 THEN 1 END) DESC, a.id
MATCH (a:Entity) RETURN a.id, CASE WHEN a.size > 2 THEN 1 ELSE 0 END ORDER BY CASE WHEN a.size > 1 THEN 0 ELSE 1 END, a.id
MATCH (a:Entity) RETURN a.id, CASE WHEN a.size > 2 THEN 1 ELSE 0 END AS k ORDER BY CASE WHEN a.size > 1 THEN 0 ELSE 1 END, a.id
MATCH (a:Entity) WITH a, CASE WHEN a.size > 2 THEN 1 ELSE 0 END AS k ORDER BY CASE WHEN a.size > 1 THEN 0 ELSE 1 END, a.id LIMIT 3 RETURN a.id
MATCH (a:Entity) RETURN a.id, COUNT { (a)-->() } ORDER BY COUNT { (a)<--() }, a.id
MATCH (a:Entity) RETURN a.id, (a.size+1)*-2 ORDER BY a.size+1*-2, a.id
MATCH (a:Entity)-[r]->(b) RETURN a.id, sum((r.score+1)*2) - sum(r.score+1*2)
MATCH (a:Entity)-[r {run:'liver'}]->(b) RETURN a.id, sum(r.dose), avg(DISTINCT r.dose) ORDER BY sum(r.dose) desc, a.id LIMIT 4
MATCH (a:Entity)-[r]->(b) RETURN a.id AS b, b.id AS c ORDER BY a.id, c
MATCH (a:Entity)-[r]->(b) RETURN a{.id}, count(*)
MATCH (a:Entity)-[r]->(b) RETURN a.id, size(collect(DISTINCT {x: b.id})), size(collect(DISTINCT {x: r.run}))
MATCH (a:Entity) WITH {x: a.id} AS m RETURN m{.*}
